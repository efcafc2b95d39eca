// The tests give this the name of one vendor's library or another.
int empty_library;
