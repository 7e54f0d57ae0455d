/* Which CAs a libcurl handle trusts. */

#ifndef MCE_TRUST_H
#define MCE_TRUST_H

#include <curl/curl.h>

/*
 * libcurl has a default folder of CAs beside its default file.  From 8.21 on, a
 * NULL path means that default, so this names a path that can hold nothing.
 */
static inline CURLcode
mce_trust_only(CURL *curl, const char *ca_file)
{
    CURLcode rc = curl_easy_setopt(curl, CURLOPT_CAPATH, "/dev/null");

    /* Some TLS libraries know no folders. */
    return rc == CURLE_OK || rc == CURLE_NOT_BUILT_IN
               ? curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file)
               : rc;
}

#endif /* MCE_TRUST_H */
