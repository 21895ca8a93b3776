# yaml-language-server: $schema=../profile.schema.json
name: archive
description: Keeps a compressed copy of whatever it is given.

# With no format, the bytes are not read as records.
write:
  wrapper: gzip

responses:
  - type: file
    directory: archive/${formatDate(now(), 'yyyy')}/${formatDate(now(), 'MM')}

# Nobody waits for the archive, so other jobs go first.
priority: -1
