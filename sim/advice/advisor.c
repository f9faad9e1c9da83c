#include "advice/advisor.h"

#include "plugins/registry.h"

#define ADVISORS(X) X(collective_advisor) X(train_advisor)

FAMILY(advisors, "advisor", advisor, ADVISORS);

const advisor *advisor_for(const char *subject, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const member *const *each = advisors.members; *each; each++) {
        const family *subjects = registry_family(((const advisor *)*each)->study->subjects);
        if (family_find(subjects, subject, NULL))
            return (const advisor *)*each;
        for (const member *const *other = subjects->members; *other; other++)
            g_ptr_array_add(names, (char *)(*other)->name);
    }
    g_ptr_array_add(names, NULL);
    fail_unknown(error, "subject of advice", subject, (const char *const *)names->pdata);
    return NULL;
}
