"""Arguments in, one call, a summary out. Commands import the library when they run, so that help is instant."""
