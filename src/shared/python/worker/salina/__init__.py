"""The worker: it runs Salt's kinds of plug-in, and sends their calls back to salina.

It needs Python 3.8 and its standard library. It starts for each host, so it imports little:
`typing`, `inspect`, `json` and `logging` would each cost more than the rest together.
"""
