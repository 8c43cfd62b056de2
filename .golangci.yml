version: "2"
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    presets:
      - std-error-handling
  settings:
    staticcheck:
      # Errors are sentences for people, and may begin with a name such as Git.
      checks: [all, -ST1005]
