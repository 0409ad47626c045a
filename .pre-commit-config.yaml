# The hooks run tox's own environments, so they use the same tool versions as CI.
repos:
  - repo: local
    hooks:
      - id: lint
        name: style and import contracts
        entry: tox -q -e lint
        language: system
        types_or: [python, toml]
        pass_filenames: false
      - id: type
        name: types
        entry: tox -q -e type
        language: system
        files: ^(harness/|pyproject\.toml$)
        pass_filenames: false
      - id: conflict-markers
        name: merge conflict markers
        entry: "^(<{7}|>{7}) "
        language: pygrep
        types: [text]
