# Each migration is one transaction, which also notes it in the table `migrations`.
{% for number in range(1, pillar.version + 1) %}
{% import_text 'releases/%d/migration.sql' % number as sql %}
migration-{{ number }}:
  cmd.run:
    - name: psql shop -1 -v ON_ERROR_STOP=1 -f - -c 'INSERT INTO migrations VALUES ({{ number }})'
    - stdin: {{ sql | json }}
    - runas: postgres
    - unless: psql shop -Atc 'SELECT version FROM migrations' | grep -qx {{ number }}
    - failhard: True
{% endfor %}
