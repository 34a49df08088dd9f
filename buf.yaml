version: v2
modules:
  - path: api/proto
lint:
  use: [STANDARD]
  except: [SERVICE_SUFFIX]
breaking:
  use: [PACKAGE]
