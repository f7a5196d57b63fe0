web_hosts:
  web1: 192.0.2.11
  web2: 192.0.2.12
db_host: 192.0.2.20
