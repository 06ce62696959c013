"""Run one prompt over many inputs, in threads. Nothing here prints.

1. `inputs` reads the inputs, and `input_queue` keeps them on disk.
2. `results` reads the results file, which tells the queue what is done already.
3. `batch` starts a `job` for each input that is left, as far as `limits` allow.
4. The job gets its prompt and config from `task`, runs claude, and returns one result.

`prompt_cache` lets the jobs pay once for the text that their prompts share.
"""
