hello-file:
  file.managed:
    - name: ~/salina-hello.txt
    - source: salt://hello/hello.txt.jinja
    - template: jinja
    - mode: '0600'
