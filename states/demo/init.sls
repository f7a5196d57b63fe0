# Needs no root, and writes only below this folder.
{% set folder = salt['pillar.get']('demo:folder', '/tmp/salina-demo') %}

demo-folder:
  file.directory:
    - name: {{ folder }}/greetings
    - makedirs: true

demo-greeting:
  file.managed:
    - name: {{ folder }}/greetings/hello.txt
    - source: salt://demo/files/hello.txt.jinja
    - template: jinja
    - context:
        name: {{ salt['pillar.get']('demo:name', 'world') | json }}
    - require:
      - file: demo-folder

demo-announcement:
  cmd.run:
    - name: cat hello.txt
    - cwd: {{ folder }}/greetings
    - onchanges:
      - file: demo-greeting
