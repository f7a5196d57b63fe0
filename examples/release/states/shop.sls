shop-packages:
  pkg.installed:
    - pkgs: [python3-psycopg2, curl]
    - install_recommends: False

/srv/shop/shop.py:
  file.managed:
    - source: salt://files/shop.py
    - makedirs: True

/srv/shop/page.sql:
  file.managed:
    - source: salt://releases/{{ pillar.version }}/page.sql
    - makedirs: True

/etc/shop.env:
  file.managed:
    - mode: '0600'
    - contents:
      - SHOP_NAME={{ grains.id }}
      - SHOP_VERSION={{ pillar.version }}
      - PGHOST={{ pillar.db_host }}
      - {{ ('PGPASSWORD=' ~ pillar.db_password) | json }}

/etc/systemd/system/shop.service:
  file.managed:
    - source: salt://files/shop.service

shop:
  service.running:
    - enable: True
    - require: [pkg: shop-packages]
    - watch:
      - file: /srv/shop/*
      - file: /etc/shop.env
      - file: /etc/systemd/system/shop.service
