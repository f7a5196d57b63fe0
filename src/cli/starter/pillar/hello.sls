hello:
  greeting: Hello
