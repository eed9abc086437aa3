"""How a report is written: what each sentence must say, what the decoder may write for it, and the searches."""
