def approximate_tokens(text):
    return int(len(text.encode(errors="replace")) / 4 * 1.1)
