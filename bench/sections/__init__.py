"""Each module has a run(rig, report), and is named in __main__.SECTIONS."""
