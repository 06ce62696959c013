- id: roba-vet
  name: roba vet
  description: Review the staged change, and stop the commit on a serious finding.
  entry: roba vet gate run
  language: python
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
  pass_filenames: false
  always_run: true # a commit that only deletes files is reviewed too
  verbose: true # shows the warning when a commit goes ahead unreviewed
