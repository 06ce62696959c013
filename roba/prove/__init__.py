"""`roba policy prove`: the real claude and a disobedient scripted model, in a scratch folder."""
