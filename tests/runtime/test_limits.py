import pytest

from tilesparse.runtime.limits import cgroup_limits


@pytest.mark.parametrize(
    ("groups", "files", "limits"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": 7, "other/memory.max": 1}, [7]),
        ("0::/", {"memory.max": 5}, [5]),
        ("4:memory:/a:b\n3:cpu,cpuacct:/c\n0::/", {"memory/a:b/memory.limit_in_bytes": 9}, [9]),
        ("4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": 3}, [3]),
        (None, {}, []),
    ],
)
def test_the_limits_of_a_control_group_and_of_those_above_it_count(tmp_path, groups, files, limits):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert list(cgroup_limits(tmp_path)) == limits


def test_the_lowest_resource_limit_counts(fresh_python):
    script = """
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (1 << 40, 1 << 40))
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 29, 1 << 40))
        from tilesparse.runtime.limits import memory_bytes
        print(memory_bytes())
    """
    assert int(fresh_python(script)) == 3 << 29
