drain:
  salt.function:
    - name: cmd.run
    - tgt: lb
    - arg:
      - {{ ('pool drain ' ~ batch | map('quote') | join(' ')) | json }}
