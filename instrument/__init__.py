"""The bench as a whole: protocols, engine, files, twin, pipeline and user interfaces."""
