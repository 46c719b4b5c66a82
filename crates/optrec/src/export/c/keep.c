/* Keeps the `most` least keys in rising order, with their items. */
static void keep(double key, long item, int most, int *count, double *keys, long *items) {
    if (*count == most && !(key < keys[most - 1])) return;
    int place = *count < most ? (*count)++ : most - 1;
    for (; place > 0 && key < keys[place - 1]; place--) keys[place] = keys[place - 1], items[place] = items[place - 1];
    keys[place] = key, items[place] = item;
}
