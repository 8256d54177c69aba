"""Files in and out.

`reader` takes a file from bytes (`source`), to cells (`formats/`), to values (`values/`), and
`schemas` on to a schema. `streaming/` has no rules of its own: it cuts a large file into batches,
and gathers the evidence on which those same rules decide.
"""
