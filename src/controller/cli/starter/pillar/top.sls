# Which hosts get which data.
base:
  '*':
    - hello
