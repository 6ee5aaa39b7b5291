"""What the `npe` command writes for people: sentences, the page, Perfetto traces. Private."""
