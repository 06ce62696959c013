"""The folders in which runs work: what a run changed in one, and what to do with a worktree.

A model may have written to any of them, so no program that a repository names runs unconfined.
`checkout` asks git only what starts none, and `isolated_git` gives git a folder of roba's own.

- `baseline` compares a folder before and after a run. `backup` keeps the user's uncommitted work,
  and `records` lets a later run count from the same start.
- `prepare` finishes a worktree that claude has made, before any model works in it.
- `listing`, `status` and `commands` tell what each worktree holds, and how to merge and remove it.
"""
