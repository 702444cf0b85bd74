/* The MPND_* settings. A pool or an endpoint reads them when it is created. */
#ifndef MILLPOND_SETTINGS_H
#define MILLPOND_SETTINGS_H

#include <millpond/status.h>

typedef enum mpnd_origin {
  MPND_FROM_DEFAULT,
  MPND_FROM_ENVIRONMENT,
  MPND_FROM_PROGRAM
} mpnd_origin;

typedef struct mpnd_setting {
  const char* name; /* Such as "MPND_UNEXPECTED_MAX". */
  const char* default_value;
  const char* help;
  char accepts[128]; /* The type and range, in words. */
  char value[256];   /* The value in force, in its canonical spelling. Secrets are hidden. */
  mpnd_origin origin;
} mpnd_setting;

/* Overrides a setting, whatever the environment says. A null or empty value ends the override. */
MPND_API mpnd_status mpnd_setting_set(const char* name, const char* value);

/* Describes the setting of that name. */
MPND_API mpnd_status mpnd_setting_get(const char* name, mpnd_setting* setting);

/* The name of the setting at `index`, counting from 0, or null past the last. */
MPND_API const char* mpnd_setting_name(size_t index);

#endif
