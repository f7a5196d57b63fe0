undrain:
  salt.function:
    - name: cmd.run
    - tgt: lb
    - arg:
      - {{ ('pool undrain ' ~ batch | map('quote') | join(' ')) | json }}
