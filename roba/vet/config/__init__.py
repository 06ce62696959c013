"""The reviewer's options, TOML tables, roles and credentials."""
