"""Files in and out.

`reader` takes a file from bytes (`source`), to cells (`formats/`), to values (`values/`).
`streaming/` takes a large one through the same steps in batches.
"""
