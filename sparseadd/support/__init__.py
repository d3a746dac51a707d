"""What every layer uses: array types, messages, argument checks, threads and compiling."""
