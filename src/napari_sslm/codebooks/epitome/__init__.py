"""Epitomes (Jojic, Frey and Kannan 2003): a small torus, every window of which is a codeword."""
