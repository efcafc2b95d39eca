// An option of the command line.
#ifndef BASE_OPTION_SPEC_H
#define BASE_OPTION_SPEC_H

struct option_spec {
    const char *name;  // without the dashes; NULL ends the table
    char letter;       // or 0
    const char *value; // what help calls its value, or NULL for a switch
    const char *help;
};

#endif
