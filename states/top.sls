base:
  'web*':
    - nginx
  local:
    - demo
