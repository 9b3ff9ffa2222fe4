repo:
  namespace: postillion
  api: v2.0
