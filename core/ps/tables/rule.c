#include "ps/tables/rule.h"

#define RULES(X) X(rule_sum) X(rule_adagrad) X(rule_adarevision)

FAMILY(ps_rules, "server rule", ps_rule, RULES);

const ps_rule rule_sum = {.about = {"sum", "add each update as it is"}};
