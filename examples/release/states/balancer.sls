balancer-packages:
  pkg.installed:
    - pkgs: [haproxy, socat]
    - install_recommends: False

/usr/local/sbin/pool:
  file.managed:
    - source: salt://files/pool
    - mode: '0755'

/etc/haproxy/haproxy.cfg:
  file.managed:
    - source: salt://files/haproxy.cfg
    - template: jinja
    - check_cmd: haproxy -c -f
    - require: [pkg: balancer-packages]

haproxy:
  service.running:
    - enable: True
    - reload: True
    - watch: [file: /etc/haproxy/haproxy.cfg]
