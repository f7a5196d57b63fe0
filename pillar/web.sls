# All settings of the formula: states/nginx/pillar.example
nginx:
  sites:
    default:
      listen: 80 default_server
      greeting: Hello from {{ grains['id'] }}
