"""Words, nouns, phrases and colours of English sentences. Nothing here needs torch."""
