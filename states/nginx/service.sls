{% from tpldir ~ '/map.jinja' import nginx with context %}

include:
  - .config

nginx-service:
  service.running:
    - name: {{ nginx.service }}
    - enable: true
    - reload: true
    - watch:
      - file: nginx-config
