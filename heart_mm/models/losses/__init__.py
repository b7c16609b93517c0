"""The tube loss, and the two alignment losses of HEART."""
