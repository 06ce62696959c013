"""The powers of a project: all that its files can use to widen a run or to run code.

1. `search` finds the files that the project brought, at any depth.
2. `roba_toml` and `claude_files` read them into an inventory. Each item is a power, such as a hook,
   or a guard, such as a deny rule. Anything else, such as a model or a comment, is left out.
3. `scripts` adds the content of the scripts that those powers run.
4. `roba trust` lists the powers and stores a digest of each item. A run takes the inventory again,
   and the project stays trusted unless `inventory.unapproved` finds a new power or a lost guard.
"""
