{% from tpldir ~ '/map.jinja' import nginx with context %}

include:
  - .install

nginx-config:
  file.managed:
    - name: {{ nginx.config }}
    - source: salt://nginx/files/nginx.conf.jinja
    - template: jinja
    - mode: '0644'
    # A configuration that nginx would reject never replaces the working one.
    - check_cmd: /usr/sbin/nginx -t -q -c
    - require:
      - pkg: nginx-package

{% for name, site in nginx.sites.items() if 'greeting' in site %}
nginx-page-{{ name }}:
  file.managed:
    - name: {{ site.get('root', nginx.web_root ~ '/' ~ name) }}/index.html
    - contents: {{ site.greeting | json }}
    - mode: '0644'
    - makedirs: true
    - dir_mode: '0755'
{% endfor %}
