/* The version that the programs report. Stored and sent formats have versions of their own. */
#pragma once

#define SDSTORE_VERSION "0.1.0"
