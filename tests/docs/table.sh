#!/usr/bin/env bash
# Prints the rows of one of the manual's tables from the stored results: tests/docs/table.sh NAME
set -euo pipefail

# query SQL EXPERIMENT...: `runs` has the rows of the first, and `medians` a row for each curve of all.
query() {
    local sql=$1 name imports=() curves=
    shift
    for name in "$@"; do
        imports+=(".import --csv results/$name/runs.csv $name")
        # Only a tuned experiment has that column.
        curves+="${curves:+ union all }select series, platform, stragglers, step, passes, simulated_s, bytes, '$name' experiment,
            rowid + 1000 * ${#imports[@]} place from [$name] where $(head -1 "results/$name/runs.csv" | grep -q ',tuned$' && echo "tuned = 'yes'" || echo true)"
    done
    sqlite3 :memory: "${imports[@]}" "create view runs as select * from [$1]" \
        "create view medians as select series, platform, stragglers, step, min(place) place,
            $(middle passes), $(middle simulated_s), $(middle bytes) from ($curves)
            group by experiment, series, platform, stragglers having count(*) = 3" "$sql"
}

# The median of three seeds.
middle() {
    echo "sum($1) - min(0 + $1) - max(0 + $1) $1"
}

# like_and_unlike EXPERIMENT COUNT: the costs of each series on shuffled data, and then on the other partition.
like_and_unlike() {
    query "with best as (select series, partition, $(middle "$2"), $(middle bytes), $(middle simulated_s),
                   min(0 + simulated_s) least, max(0 + simulated_s) most
               from [$1] where tuned = 'yes' and status = 'reached' group by series, partition having count(*) = 3),
           costs as (select *, printf('%.1f (%.1f-%.1f) | %.0f | %.0f', simulated_s, least, most, $2, bytes / 1e6) cells from best)
           select printf('| %s | %s | %s |', one.series, one.cells, other.cells)
           from costs one join costs other on other.series = one.series and other.partition != 'shuffled'
           where one.partition = 'shuffled' order by (select min(rowid) from [$1] where series = one.series)" "$1"
}

case $1 in
mf)
    query "select printf('| %s | %s | %.0f | %.0f | %.1f |', series, step, passes, 1e3 * simulated_s, bytes / 1e6)
           from medians group by series order by min(place)" mf-clocks mf-budget mf-priority
    ;;
lda)
    query "select printf('| %s | %.0f | %.2f | %.0f |', series, passes, simulated_s, bytes / 1e6)
           from medians order by place" lda-managed
    ;;
league)
    query "select printf('| %s | %.1f | %.1f | %.1f | %.2f | %.0f | %.1f |', series,
               1e3 * max(simulated_s) filter (where platform = '100gbe' and stragglers = 'none'),
               1e3 * max(simulated_s) filter (where platform = '100gbe' and stragglers != 'none'),
               1e3 * max(simulated_s) filter (where platform = '1gbe' and stragglers = 'none'),
               max(simulated_s) filter (where platform = 'geo' and stragglers = 'none'),
               max(passes) filter (where platform = '1gbe' and stragglers = 'none'),
               max(bytes) filter (where platform = '1gbe' and stragglers = 'none') / 1e6)
           from medians group by series order by min(place)" league
    ;;
federated)
    like_and_unlike federated rounds
    ;;
mlp)
    like_and_unlike mlp-managed passes
    ;;
gpt-diloco)
    # A run in one site counts only if it repeats the settings that tuning chose across regions.
    query "with best as (select series, platform, step, warmup, outer_momentum, min(0 + test_loss) least,
                   max(0 + test_loss) most, $(middle test_loss), $(middle simulated_s), $(middle bytes)
               from [gpt-diloco] where tuned = 'yes' group by series having count(*) = 3)
           select printf('| %s | %.2f (%.2f-%.2f) | %.0f | %s | %.0f |', far.series, far.test_loss, far.least, far.most,
               far.simulated_s, coalesce(cast(round(near.simulated_s) as integer), '-'), far.bytes / 1e6)
           from best far left join best near on near.series = far.series || ', one site'
               and (near.step, near.warmup, near.outer_momentum) = (far.step, far.warmup, far.outer_momentum)
           where far.platform = 'geo' order by far.simulated_s desc" gpt-diloco
    ;;
validation)
    query "select printf('| %s | %d | %.1f%% | %.0f%% |', hosts, total, avg(error) filter (where abs(2 * place - total - 1) <= 1), max(error))
           from (select hosts, 100 * abs(relative_error) error, count(*) over (partition by hosts) total,
                        row_number() over (partition by hosts order by abs(relative_error)) place from runs)
           group by hosts order by hosts desc" validation
    ;;
esac
