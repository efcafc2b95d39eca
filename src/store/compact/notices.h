// Turns notices (spool/notice.h) into health's problems.
#ifndef STORE_COMPACT_NOTICES_H
#define STORE_COMPACT_NOTICES_H

#include "base/buffer.h"
#include "spool/control.h"
#include "spool/notice.h"

// False for one about an API that --trace leaves out, which defines nothing.
bool notices_define_one(const struct notice *notice, const struct control *control, struct buffer *out);
// All that the spool folder holds now. Returns how many it defined.
size_t notices_define_all(int folder_fd, const struct control *control, struct buffer *out);

#endif
