// Formats that people bring and we do not read. Each says what to do instead.
#ifndef IMPORT_REFUSED_H
#define IMPORT_REFUSED_H

#include "import/importer.h"

// Each gives NULL if no format fits. The first must be asked before Chrome's reader, which would take these for its
// own.
const struct importer *refused_json(const struct import_head *head);
const struct importer *refused_other(const struct import_head *head);

#endif
