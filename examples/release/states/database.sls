{% set folder = '/etc/postgresql/15/main' %}

postgresql-15:
  pkg.installed:
    - install_recommends: False

{{ folder }}/conf.d/listen.conf:
  file.managed:
    - contents: listen_addresses = '*'
    - require: [pkg: postgresql-15]

{{ folder }}/pg_hba.conf:
  file.managed:
    - contents:
      - local all postgres peer
      {%- for address in pillar.web_hosts.values() %}
      - host shop shop {{ address }}/32 scram-sha-256
      {%- endfor %}
    - require: [pkg: postgresql-15]

postgresql@15-main:
  service.running:
    - watch:
      - file: {{ folder }}/conf.d/listen.conf
      - file: {{ folder }}/pg_hba.conf

shop:
  postgres_user.present:
    - password: {{ pillar.db_password | json }}
    - groups: [pg_read_all_data]
    - require: [service: postgresql@15-main]
  postgres_database.present:
    - require: [service: postgresql@15-main]
