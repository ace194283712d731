/* The resident pages of our own program and libraries. */
#pragma once

/*
 * Unmaps their code and constants; what is still in use comes back from the page cache. Most of it
 * is needed once: to link and start libcurl's thirty libraries, or to load the BPF programs.
 * Pages that have been written to stay.
 */
void own_pages__release(void);
