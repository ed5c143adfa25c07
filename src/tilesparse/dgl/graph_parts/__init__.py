"""Parts of `DGLGraph`, and what only they use. Each class adds a group of methods to the one before it:

`Schema` (types and sizes), `Features`, `Queries`, `Matrices`, `Passing` (messages), `Memory`, and then `DGLGraph`.
"""
