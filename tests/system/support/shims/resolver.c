// Resolves names without a network. Every host under .test is loopback, and the answer to any other
// query is the file $DNS_ANSWERS/NAME.TYPE.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int getaddrinfo(const char* host, const char* service, const struct addrinfo* hints,
                struct addrinfo** found) {
  __typeof__(getaddrinfo)* real = dlsym(RTLD_NEXT, "getaddrinfo");
  struct addrinfo numeric = hints ? *hints : (struct addrinfo){0};
  numeric.ai_flags |= AI_NUMERICHOST;
  const char* ending = host ? strrchr(host, '.') : NULL;
  return real(ending && strcmp(ending, ".test") == 0 ? "127.0.0.1" : host, service, &numeric,
              found);
}

int res_search(const char* name, int class, int type, unsigned char* answer, int room) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s.%d", getenv("DNS_ANSWERS"), name, type);
  FILE* file = fopen(path, "rb");
  if (!file) {
    h_errno = HOST_NOT_FOUND;
    return -1;
  }
  const size_t size = fread(answer, 1, room, file);
  fclose(file);
  return size;
}

int res_nsearch(void* state, const char* name, int class, int type, unsigned char* answer,
                int room) {
  return res_search(name, class, type, answer, room);
}

// Their names before glibc 2.34.
__typeof__(res_search) __res_search __attribute__((alias("res_search")));
__typeof__(res_nsearch) __res_nsearch __attribute__((alias("res_nsearch")));
