"""Turn config files, variables and flags into the settings of one run.

1. `options` declares every setting once. The declarations are in `topics/`.
2. `pool` finds and reads the config files, and `document` validates each.
3. `resolve` orders the layers, with the profiles and permission sets that they name.
4. `settings` merges the layers. Every value keeps its `Source`.
5. `trust` decides whether the project's files are trusted. If they are not, `widening` compares the
   run with the same run without those files, to find what they would add.
"""
