"""Is this picture frame i?"""
