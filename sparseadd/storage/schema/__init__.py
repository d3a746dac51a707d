"""The saved format: the name of each record, and of its fields.

These names belong to the format, and classes and attributes may be renamed without them. A field
that a file lacks takes its class's default, so only a field that changes meaning needs a migration.
"""

from sparseadd.storage.schema import additive, penalized

FORMAT_VERSION = 2
RECORDS = {name: fields.split() for name, fields in (additive.RECORDS | penalized.RECORDS).items()}
