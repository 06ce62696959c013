"""Confine the model's commands and the user's checks with the operating system.

There are two levels. By default, a command reads all but the user's credentials and writes only in
the project, the temporary folders and caches. With `--sandbox` it sees little else at all.

1. `survey` turns the policy and the files on disk into a `Layout`: each path with its access.
2. `confinement` starts `programs/server.py` under the first mechanism that passes a self-test:
   `bubblewrap`, `landlock` or `seatbelt`. Each of those modules turns the layout into a command
   prefix. The server lasts for the whole run, so a background process outlives its command.
3. Claude starts every command through `programs/enter.sh`, and roba starts checks the same way.
   That script runs `programs/client.py`, which sends its arguments and descriptors to roba.
4. `broker` receives them, `commands` decides the variables, and the server runs the command.
   Its output comes back through pipes, where `masks` replaces the values of secrets.
5. After each command, `watcher` has `programs/watch.py` put back the protected files that the
   mechanism could not hold, such as one that did not exist before.

A tool that a rule names, such as `gh`, goes round steps 3 and 4 once more through a wrapper on
PATH. It runs under a second server, whose layout also has that tool's `credentials`. A call of
git that changes the checkout passes `programs/git_guard.py` there.

With bubblewrap, mounts are made from the shortest path to the longest, so the deepest one wins.
"""
